"""release.py ARCHIVE, in the checkout: binstall and Homebrew would find their files in it."""

import hashlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from fnmatch import filter as matching
from pathlib import Path

REPOSITORY = "https://forge.invalid/team/gleaner"
archive = Path(sys.argv[1])
top = archive.name.removesuffix(".tar.gz")
with tarfile.open(archive) as contents:
    members = contents.getnames()

cargo = tomllib.loads(Path("Cargo.toml").read_text())
version = cargo["workspace"]["package"]["version"]
blanks = {"repo": REPOSITORY, "version": version, "name": "gleaner", "bin": "gleaner"}
blanks["target"] = top.removeprefix("gleaner-")
binstall = {
    key: re.sub(r"\{ (\w+) \}", lambda blank: blanks[blank[1]], template)
    for key, template in cargo["package"]["metadata"]["binstall"].items()
}
assert binstall["pkg-url"] == f"{REPOSITORY}/releases/download/v{version}/{archive.name}"
assert binstall["bin-dir"] in members

with tempfile.TemporaryDirectory() as folder:
    command = [".ci/formula", REPOSITORY, version, folder]
    shutil.copy(archive, folder)
    assert subprocess.run(command, capture_output=True, check=False).returncode, (
        "two archives are missing"
    )
    for target in re.findall(r"target: ([\w-]+) }", Path(".github/workflows/ci.yml").read_text()):
        Path(folder, f"gleaner-{target}.tar.gz").touch()
    formula = subprocess.check_output(command, text=True)

subprocess.run(["ruby", "-c"], input=formula, text=True, check=True)
digest = hashlib.sha256(archive.read_bytes()).hexdigest()
assert f'url "{binstall["pkg-url"]}"\n      sha256 "{digest}"' in formula
installed = re.findall(r'\.install (?:Dir\[)?"([^"]+)"', formula)
assert "gleaner" in installed
for pattern in installed:
    assert matching(members, f"{top}/{pattern}"), f"the archive has no {pattern}"
