"""Installs packages from conda-forge, for scripts/tool: conda_install.py FOLDER PACKAGE..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, packages: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, execute_link_scripts=False, show_progress=False)


asyncio.run(install(sys.argv[1], sys.argv[2:]))
# py-rattler's threads can crash the interpreter as it shuts down, after a good installation.
os._exit(0)
