"""python -m benchmarks [NAME...] [--json FILE]"""

import argparse
import importlib
import json
import pkgutil
from pathlib import Path

import benchmarks


def main() -> None:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results here")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(known)}")

    results = []
    for name in arguments.names or known:
        for result in importlib.import_module(f"benchmarks.{name}").run():
            details = {key: value for key, value in result.items() if key not in ("name", "ratio")}
            print(f"{result['name']}: {result['ratio']:.2f}x {json.dumps(details)}", flush=True)
            results.append(result)
            if arguments.json:
                arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
