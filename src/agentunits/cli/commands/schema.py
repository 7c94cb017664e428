from dataclasses import MISSING, fields
from typing import Any

import click

from agentunits.cli.common import json_option
from agentunits.cli.output import emit_json
from agentunits.fleet.model import Fleet, Role
from agentunits.fleet.values import KINDS


@click.command("schema")
@json_option
def command(as_json: bool) -> None:
    """Print the fleet file's JSON Schema, for editors.

    \b
    Example:
      agentunits schema > fleet.schema.json
      # and at the top of fleet.toml:  #:schema ./fleet.schema.json
    """
    role = {"$ref": "#/$defs/role"}
    roles = {"type": "object", "minProperties": 1, "additionalProperties": role}
    emit_json(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "An agentunits fleet"}
        | _object({"fleet": _keys(Fleet), "defaults": role, "roles": roles})
        | {"required": ["roles"], "$defs": {"role": _keys(Role)}}
    )


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _keys(model: type[Fleet | Role]) -> dict[str, Any]:
    properties = {}
    for key in (each for each in fields(model) if each.metadata):
        only = "" if key.metadata["modes"] == "AC" else f" ({key.metadata['modes']}-mode only)"
        default = {"default": key.default} if key.default and key.default is not MISSING else {}
        properties[key.name] = (
            KINDS[key.metadata["kind"]].schema | {"description": key.metadata["about"] + only} | default
        )
    return _object(properties)
