"""Installs the peers apart from nextbar, and runs the races in races/: all of them, or those named.

Each race stops if the results of the two sides disagree. Use a quiet machine.
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from measure import print_header

HERE = Path(__file__).resolve().parent
# The peers do not run on Python 3.15, and some not beside each other. KunQuant also needs g++.
PEERS = {
    "main": ("3.13", "requirements.txt"),
    "cvxportfolio": ("3.13", "requirements-cvxportfolio.txt"),
    "qlib": ("3.11", "requirements-qlib.txt"),
}
RACES = {
    "main_job": "--peers main DATA/golovachev30",
    "engine": "--peers main",
    "studies": "--peers main",
    "formulas": "--peers main --qlib qlib DATA",
    "learners": "--qlib qlib DATA",
    "optimal": "--peers cvxportfolio --data DATA/us500.parquet",
    "fits_golovachev": "",
    "fits_garch": "",
    "fits_networks": "",
    "loading": "DATA",
    "pages": "DATA/us500.parquet",
    "journal_evenings": "DATA/us500.parquet",
}


def peers_python(name, environments):
    (version, requirements), folder = PEERS[name], environments / name
    python = folder / ("Scripts" if platform.system() == "Windows" else "bin") / "python"
    if not (installed := folder / "installed").exists():
        subprocess.run([f"python{version}", "-m", "venv", folder], check=True)
        listed = HERE / "races" / "peers" / requirements
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", listed], check=True)
        installed.touch()
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with golovachev30/ and us500.parquet")
    parser.add_argument("races", nargs="*", choices=list(RACES))
    parser.add_argument(
        "--peers", type=Path, default=HERE.parent / ".venv-peers", help="for their environments"
    )
    given = parser.parse_args()
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    print_header("Job", "Peer", "Peer's time", "nextbar's", "Ratio", "Target")
    for race in given.races or RACES:
        words = [
            peers_python(word, given.peers.absolute())
            if word in PEERS
            else word.replace("DATA", str(given.data.absolute()))
            for word in RACES[race].split()
        ]
        command = [sys.executable, HERE / "races" / f"{race}.py", *words]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": path})


if __name__ == "__main__":
    main()
