import subprocess
import sys
from os.path import relpath

from gleaner import Gleaner

tree = sys.argv[1]
gleaner = Gleaner()


def collect() -> None:
    # Without older_than, a tree's outputs wait for three days.
    for item in gleaner.apply(tree, older_than="0", only=["output"])["items"]:
        print(f"{relpath(item['path'], tree)}: {item.get('outcome') or 'kept'} ({item['reason']})")


# While the session runs, nothing in its tree can go.
with gleaner.session(tree=tree, check="npm test") as session:
    subprocess.check_output(["npm", "ci"], cwd=tree)  # Your agent works here.
    collect()

# It has ended, so what a rebuild brings back can go.
collect()

# Resuming rebuilds that, and raises unless the check passes.
with gleaner.resume(session["id"]) as restoration:
    for output in restoration["outputs"]:
        print(f"{relpath(output['path'], tree)}: {output['outcome']}")
    if check := restoration.get("check"):
        print(f"{check['command']}: {'passed' if check['passed'] else 'failed'}")
