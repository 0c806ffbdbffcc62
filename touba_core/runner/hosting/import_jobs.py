"""The job that lists an MCP server's tools. It reads secrets and loads `mcp`, so a worker does it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.project.workspace import Workspace
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.runner.errors import CannotRunError
from touba_core.runner.mcp_import.earlier import earlier_import
from touba_core.runner.mcp_import.listing import Listing, ServerError, list_server_async
from touba_core.runner.mcp_import.plans import ImportPlan, plan_import
from touba_core.runner.mcp_import.request import ImportRequest

if TYPE_CHECKING:
    from touba_core.runner.hosting.worker import ParentChannel


class Offer(NamedTuple):
    """What an author chooses from."""

    listing: Listing
    # The import of every tool with no grant, in which the server's lines replace any that clash with them.
    preview: ImportPlan
    # The server's names of the tools that are imported whatever is chosen.
    included: list[str]


class Failure(NamedTuple):
    message: str
    # The last that the MCP server printed.
    output: str = ""


async def offer(
    channel: ParentChannel, root: Path, buffers: Mapping[Path, str], request: ImportRequest
) -> Offer | Failure:
    try:
        project = ProjectBindings(Workspace().snapshot.with_texts(buffers), root)
        async with channel.cancellation.cutting_short():
            listing = await list_server_async(project, request)
            everything = replace(listing, request=replace(request, wants_all=True, is_forced=True))
            preview, earlier = plan_import(project, everything), earlier_import(project, request.module)
            included = (tool.wire_name for tool in preview.tools if earlier.has_all or not tool.is_new)
            return Offer(listing, preview, list(included))
    except ServerError as error:
        return Failure(str(error), error.output)
    except CannotRunError as error:
        return Failure(str(error))
    return Failure("The listing was cancelled.")
