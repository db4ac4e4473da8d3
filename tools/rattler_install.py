"""Installs conda-forge packages with py-rattler, where micromamba is absent. tools/provision.py runs this."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import Gateway, RepoDataRecord, VirtualPackage, install, solve


async def find_records(specs: list[str], platform: str, with_dependencies: bool) -> list[RepoDataRecord]:
    if with_dependencies:
        return list(await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect()))
    gateway = Gateway()
    records = []
    for spec in specs:
        by_platform = await gateway.query(["conda-forge"], [platform, "noarch"], [spec], recursive=False)
        matches = [record for found in by_platform for record in found]
        if not matches:
            raise SystemExit(f"conda-forge has no package that matches {spec}")
        records.append(max(matches, key=lambda record: (record.version, record.build_number)))
    return records


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-deps", action="store_true")
    parser.add_argument("--platform", required=True)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    options = parser.parse_args()
    records = await find_records(options.specs, options.platform, with_dependencies=not options.no_deps)
    await install(records, options.prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main())
    os._exit(0)  # rattler's threads can outlive the interpreter and crash it on the way out.
