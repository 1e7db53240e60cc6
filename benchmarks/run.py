"""Installs the peers apart from nextbar, runs every comparison, and prints one table.

Each comparison stops if the results of the two sides disagree. Use a quiet machine.
"""

import argparse
import platform
import subprocess
import sys
from pathlib import Path

from measure import print_header

HERE = Path(__file__).resolve().parent


def install_peers(folder, base):
    python = folder / ("Scripts" if platform.system() == "Windows" else "bin") / "python"
    if not folder.exists():
        subprocess.run([base, "-m", "venv", folder], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "-r", HERE / "peers" / "requirements.txt"], check=True
    )
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with golovachev30/ and us500.parquet")
    parser.add_argument(
        "--peers", type=Path, default=HERE.parent / ".venv-peers", help="the peers' environment"
    )
    parser.add_argument(
        "--peers-python", default="python3.13", help="makes that environment; the peers do not run on 3.15"
    )
    arguments = parser.parse_args()
    peers = ["--peers", install_peers(arguments.peers, arguments.peers_python)]
    scripts = {
        "main_job.py": [*peers, arguments.data / "golovachev30"],
        "engine.py": peers,
        "studies.py": peers,
        "fits_golovachev.py": [],
        "fits_garch.py": [],
        "fits_networks.py": [],
        "loading.py": [arguments.data],
    }
    print_header("Job", "Peer", "Peer's time", "nextbar's", "Ratio", "Target")
    for script, words in scripts.items():
        subprocess.run([sys.executable, HERE / script, *words], check=True)


if __name__ == "__main__":
    main()
