"""The check of `make lint` that holds the order of the source folders."""

import subprocess
from pathlib import Path

import pytest

LAYERS = Path(__file__).parents[2] / "scripts/lib/layers.sh"


def check(tmp_path, folder, header):
    source = tmp_path / folder / "file.cpp"
    source.parent.mkdir()
    source.write_text(f'#include "{header}"\n')
    return subprocess.run(["bash", "-c", 'source "$0"; check_includes "$1"', LAYERS, source],
                          capture_output=True, text=True)


@pytest.mark.parametrize("header", ["store/bag.hpp", "algebra/rel.hpp", "catalog/pg_class.h"])
def test_a_folder_may_include_itself_earlier_folders_and_the_server(tmp_path, header):
    assert check(tmp_path, "store", header).returncode == 0


@pytest.mark.parametrize("header", ["query/statement.hpp", "../api/verify.hpp"])
def test_a_later_folder_is_refused(tmp_path, header):
    result = check(tmp_path, "store", header)
    assert result.returncode == 1
    assert f"store/ may not include {header}" in result.stdout


def test_a_new_folder_must_be_given_a_place(tmp_path):
    result = check(tmp_path, "clock", "algebra/rel.hpp")
    assert result.returncode == 1
    assert "add clock/ to" in result.stdout
