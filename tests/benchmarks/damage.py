"""Flips single bits of run files, zeroes stretches and cuts them short. Each must be refused or do no harm."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import PROGRAM, ROOT, lgm

FORMATS = ROOT / "tests/formats"
MODELS = {
    "glm": ("rows.csv", "--target late --ignore arr_delay --likelihood logistic --objective direct --random origin"),
    "gp": ("rows.csv", "--target arr_delay --ignore late --model gp --inducing 6"),
    "ctm": ("documents.ldac", "--model ctm --topics 3"),
}


def outcome(content: bytes, data: Path, run: Path) -> object:
    """All that a user gets from the file, or else "refused"."""
    run.write_bytes(content)
    out = run.with_name("predictions.csv")
    results = []
    for words in (["predict", "--data", data, "--out", out], ["resume", "--max-iterations", 6]):
        done = subprocess.run([PROGRAM, *map(str, words), run, "--json"], capture_output=True, timeout=20)
        if done.returncode == 2 and run.name.encode() in done.stderr and run.read_bytes() == content:
            return "refused"
        if done.returncode != 0:
            return f"status {done.returncode}"
        results.append({key: value for key, value in json.loads(done.stdout).items() if key not in ("time", "seconds")})
    return results, out.read_bytes()


def damaged(kind: str, content: bytes, rng: random.Random) -> bytes:
    place = rng.randrange(len(content))
    if kind == "cut":
        return content[:place]
    if kind == "zeros":
        return (content[:place] + bytes(512) + content[place + 512 :])[: len(content)]
    return content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flips", type=int, default=1000, help="for each model, and a fifth as many of the others")
    flips = parser.parse_args().flips
    for model, (name, options) in MODELS.items():
        rng = random.Random(model)
        with tempfile.TemporaryDirectory() as scratch:
            data, run = FORMATS / name, Path(scratch) / "run.h5"
            lgm("train", "--data", data, "--out", run, "--max-iterations", 4, *options.split())
            content = run.read_bytes()
            expected = outcome(content, data, run)
            for kind, trials in (("flip", flips), ("zeros", flips // 5), ("cut", flips // 5)):
                counts = Counter({"refused": 0, "harmless": 0, "wrong": 0})
                for _ in range(trials):
                    found = outcome(damaged(kind, content, rng), data, run)
                    is_harmless = found == expected and not isinstance(found, str)
                    counts["refused" if found == "refused" else "harmless" if is_harmless else "wrong"] += 1
                    if found != "refused" and not is_harmless:
                        print(f"{model}, {kind}: {str(found)[:200]}", file=sys.stderr)
                print(json.dumps({"model": model, "damage": kind, **counts}), flush=True)


if __name__ == "__main__":
    main()
