"""A project with a name in every kind of place, for the tests of finding and renaming."""

from tests.support import files_of, project

SHOP = """
# file: src/shop/app.tb
module shop.app
import type Order from shop.orders
import tool Ship from shop.orders
import agent Clerk from shop.staff

strategy Run
    takes order as Order
    gives Text
    uses Ship
    uses Clerk
    do
        Ship
            with parcel as order
            into sent
        Clerk
        give sent.address.city

trigger Placed
    on request POST "/orders"
    runs strategy Run
    with order as payload.order
    limits
        max_runs_per_day as 10
        timeout_ms as 1000
# file: src/shop/orders.tb
module shop.orders

enum Speed
    slow
    fast

type Address
    city is Text

type Order
    address is Address
    speed is Speed
    billing is Optional of Address

tool Ship
    description "Ships for strategy:shop.app/Run."
    takes parcel as Order
    gives Order
    requires secret_read
    secrets POST_KEY
# file: src/shop/staff.tb
module shop.staff

# Only shop.app.Run may ask.
agent Clerk
    responsibility "Answers."
    callable_by strategy shop.app.Run
# file: touba.project.json
{"project_version": "touba-project-v1", "entry": "strategy:shop.app/Run"}
# file: touba.manifest.json
{
  "manifest_version": "touba-manifest-v1",
  "bindings": {
    "tool:shop.orders/Ship": {
      "grants": ["secret_read"],
      "secrets": ["POST_KEY"],
      "configuration": {"values": {"city": "fast", "parcel": "order"}},
      "payload_constraints": {
        "input": {
          "parcel.address.city": {"non_empty": true},
          "parcel.speed": {"allowed_values": ["fast"]}
        },
        "output": {
          "$": {"non_empty": true},
          "billing.value.city": {"allowed_values": ["fast"]}
        }
      }
    }
  },
  "triggers": {
    "trigger:shop.app/Placed": {
      "payload": {"map": {"order": "$.order"}}
    }
  }
}
# file: touba.secrets.dev.json
{"secrets_version": "touba-secrets-v1", "secrets": {"POST_KEY": {"source": "env", "name": "KEY"}}}
# file: build/app.air.json
{"air_schema_version": "touba-air-v1", "entry": "strategy:shop.app/Run", "uses": ["tool:shop.orders/Ship"]}
# file: build/run.json
{"trace_protocol_version": "touba-trace-v1", "entry_ref": "strategy:shop.app/Run"}
# file: package.json
{"about": "tool:shop.orders/Ship"}
"""


def with_cursor(marked, fixture=SHOP, within=None):
    """Loads a fixture with the cursor in the first place where `marked` stands, or in that of one file."""
    files = files_of(fixture)
    plain = marked.replace("$0", "")
    name = within or next(name for name, text in files.items() if plain in text)
    assert plain in files[name]
    files[name] = files[name].replace(plain, marked, 1)
    return project("".join(f"# file: {name}\n{text}" for name, text in files.items()))


def in_line(loaded, span):
    """The name of the file, and the line with the span in «»."""
    file = loaded.snapshot.source(span.path)
    number, before = file.line_at(span.start)
    after = file.line(number)[1][len(before) + span.end - span.start :]
    return f"{span.path.name}: " + f"{before}«{loaded.text_of(span)}»{after}".strip()
