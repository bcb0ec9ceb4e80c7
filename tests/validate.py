"""Validates experiments against a JSON Schema, and prints a line for each one that it refuses."""

import json
import sys
from pathlib import Path

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from ruamel.yaml import YAML


def main(schema_file: str, *experiments: str) -> None:
    schema = json.loads(Path(schema_file).read_bytes())
    Draft7Validator.check_schema(schema)
    for file in experiments:
        # Through JSON, in which every key is text.
        experiment = json.loads(json.dumps(YAML(typ="safe").load(Path(file))))
        if error := best_match(Draft7Validator(schema).iter_errors(experiment)):
            print(f"{file}: {error.json_path}: {error.message}")


if __name__ == "__main__":
    main(*sys.argv[1:])
