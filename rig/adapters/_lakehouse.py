"""Delta and Iceberg tables, whose own libraries know which of their files are committed."""

import re
from collections.abc import Collection, Mapping, Sequence

from rig.adapters._formats import library
from rig.oracle import Row

_ICEBERG_METADATA = re.compile(r"metadata/v?(\d+)[^/]*\.metadata\.json(\.gz)?")
VERSION_HINT = "metadata/version-hint.text"


def delta_commits(names: Collection[str]) -> list[str]:
    return [name for name in names if re.fullmatch(r"_delta_log/\d+\.json", name)]


def read_delta(location: str, options: Mapping[str, str]) -> Sequence[Row]:
    deltalake = library("deltalake", "delta")
    table = deltalake.DeltaTable(location, storage_options=dict(options))
    # Unlike a scan of its files, a query honours deletion vectors.
    found = deltalake.QueryBuilder().register("found", table).execute("SELECT * FROM found")
    return list(library("pyarrow", "delta").table(found.read_all()).to_pylist())


def iceberg_versions(names: Collection[str]) -> dict[str, int]:
    """Each file of metadata, with its version. A commit that fails leaves one too."""
    return {name: int(found[1]) for name in names if (found := _ICEBERG_METADATA.fullmatch(name))}


def committed_metadata(location: str, catalog: Mapping[str, str]) -> str | None:
    """Ask a catalog for the current metadata of the table that is kept at this location."""
    properties = dict(catalog)
    name = properties.pop("name", "default")
    with library("pyiceberg.catalog", "iceberg").load_catalog(name, **properties) as opened:
        for namespace in opened.list_namespaces():
            for table in map(opened.load_table, opened.list_tables(namespace)):
                if table.location().rstrip("/").endswith(location):
                    return str(table.metadata_location)
    return None


def read_iceberg(metadata: str, properties: Mapping[str, str]) -> Sequence[Row]:
    table = library("pyiceberg.table", "iceberg").StaticTable.from_metadata(metadata, properties)
    return list(table.scan().to_arrow().to_pylist())
