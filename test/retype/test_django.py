"""Django's own migrations change columns under stacked views."""

import subprocess
import sys

from support.cluster import SUPERUSER

SETTINGS = """
SECRET_KEY = "test"
INSTALLED_APPS = ["shop"]
DATABASES = {{"default": {{"ENGINE": "django.db.backends.postgresql", "NAME": "{name}", "USER": "{user}"}}}}
"""
MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = {dependencies}
    operations = [{operations}]
"""
STEPS = {
    "0001_tables": """
        migrations.CreateModel("Product", [("id", models.AutoField(primary_key=True)),
                                           ("name", models.CharField(max_length=20, db_index=True))]),
        migrations.CreateModel("Sale", [("id", models.AutoField(primary_key=True)),
                                        ("product", models.ForeignKey("Product", models.CASCADE)),
                                        ("units", models.IntegerField())]),
        migrations.RunSQL('''
            CREATE MATERIALIZED VIEW sold USING incremental AS
            SELECT p.id, name, sum(units) AS units
            FROM shop_product p JOIN shop_sale ON product_id = p.id GROUP BY p.id;
            CREATE MATERIALIZED VIEW best USING incremental AS SELECT name, max(units) FROM sold GROUP BY name''')""",
    "0002_longer_name": 'migrations.AlterField("Product", "name", models.CharField(max_length=40, db_index=True))',
    "0003_big_keys": 'migrations.AlterField("Product", "id", models.BigAutoField(primary_key=True))',
}
SELL = """INSERT INTO shop_product VALUES (%(id)s, %(name)s);
          INSERT INTO shop_sale (product_id, units) VALUES (%(id)s, 2)"""


def test_migrations(db, tmp_path):
    def migrate(step):
        subprocess.run([sys.executable, "-m", "django", "migrate", "shop", step, "--settings=settings"], check=True,
                       cwd=tmp_path, env=db.cluster.environment(db.name))

    def types():
        return db.value("""SELECT array_agg(format_type(atttypid, atttypmod) ORDER BY attrelid, attnum)
                           FROM pg_attribute
                           WHERE attrelid IN ('sold'::regclass, 'best'::regclass) AND attname IN ('id', 'name')""")

    (tmp_path / "settings.py").write_text(SETTINGS.format(name=db.name, user=SUPERUSER))
    folder = tmp_path / "shop" / "migrations"
    folder.mkdir(parents=True)
    (folder / "__init__.py").touch()
    earlier = []
    for step, operations in STEPS.items():
        (folder / f"{step}.py").write_text(MIGRATION.format(dependencies=earlier, operations=operations))
        earlier = [("shop", step)]

    migrate("0001")
    db.execute(SELL, {"id": 1, "name": "short"})
    migrate("0002")
    db.execute(SELL, {"id": 2, "name": "w" * 40})
    db.check()
    assert types() == ["integer", "character varying(40)", "character varying(40)"]
    assert db.value("SELECT sum(rebuilds) FROM ivm.views") == 0

    migrate("0003")
    db.execute(SELL, {"id": 2 ** 40, "name": "big"})
    db.check()
    assert types() == ["bigint", "character varying(40)", "character varying(40)"]

    db.execute("DELETE FROM shop_sale WHERE product_id > 1; DELETE FROM shop_product WHERE id > 1")
    migrate("0001")
    db.check()
    assert types() == ["integer", "character varying(20)", "character varying(20)"]
