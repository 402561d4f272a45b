"""Moves a cluster's data to a newer server."""


def pg_upgrade(old, new, *options):
    """Both clusters must be running. Afterwards only the new one is."""
    with old.session() as session:
        checksums = session.value("SHOW data_checksums")
    old.stop()
    new.stop()
    new.run("pg_checksums", "--enable" if checksums == "on" else "--disable", "--no-sync", new.data_directory,
            as_server=True, check=False)
    new.run("pg_upgrade", *options, "--no-sync", "-b", old.bindir, "-B", new.bindir, "-d", old.data_directory,
            "-D", new.data_directory, as_server=True)
    new.start()
