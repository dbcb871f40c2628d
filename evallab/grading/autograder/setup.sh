#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image. The image's own python3 is left as it is.
set -euo pipefail
umask 022
source_directory=/autograder/source
prefix=/opt/evallab

if ! python3 -m pip --version > /dev/null 2>&1; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-pip
fi

# Python comes from conda-forge, through rattler, the conda project's installer library.
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
python3 -m pip install --no-cache-dir --target "$work_directory/rattler" 'py-rattler>=0.30.2,<0.31'
PYTHONPATH="$work_directory/rattler" python3 - "$prefix" "$work_directory/cache" << 'END'
import asyncio
import sys

import rattler


async def install_python(prefix, cache):
    records = await rattler.solve(
        ["conda-forge"],
        ["python 3.15.* *_cp315", "pip"],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


asyncio.run(install_python(*sys.argv[1:]))
END
"$prefix/bin/python" -m pip install --no-cache-dir -r "$source_directory/requirements.txt"

# Students' code imports the package, so it goes where they can read it. The answers stay behind.
site_packages=$("$prefix/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp -r "$source_directory/evallab" "$site_packages"
"$prefix/bin/python" -m compileall -q "$site_packages/evallab"
chmod -R a+rX,go-w "$prefix"

# Fail the build, and not a student's submission, if a reference does not pass here.
"$prefix/bin/python" -I -m evallab.cli.autograder verify /autograder
