import * as vscode from "vscode";

import type { Server } from "../server/server";
import type { Explanation, Places } from "./replies";
import type { TraceEvent } from "./timeline/events";
import { type Path, pathOf } from "./timeline/path";
import type { Timeline } from "./timeline/timeline";

/** How the server knows a run: by its source and id, or by a trace file and what that says of its AIR. */
export interface Origin {
  uri: string;
  runId?: string;
  airDigest?: string;
  moduleRef?: string;
  manifest?: string | null;
}

/** What a live run and a trace file have in common: a timeline that leads back to the sources. */
export abstract class Recording {
  protected readonly changed = new vscode.EventEmitter<void>();
  /** The first lines of the statements that ran. Each stays true of the run after an edit. */
  readonly statements = new Map<string, string>();

  readonly onDidChange = this.changed.event;

  abstract readonly id: string;
  abstract readonly isRehearsal: boolean;
  abstract readonly origin: Origin;
  abstract timeline: Timeline;

  constructor(protected readonly server: Server) {}

  /** With only the ids that `isSure` accepts. */
  path(isSure: (id: string) => boolean): Path {
    return pathOf(this.timeline.rows.all, isSure);
  }

  /** Where these nodes and declarations are at this moment. */
  async places(ids: string[]): Promise<Places> {
    const found = await this.server.execute<Places>("touba.runPlaces", { ...this.origin, ids });
    const known = this.statements.size;
    for (const [id, { isStale, text }] of Object.entries(found.places)) {
      if (!isStale && id.startsWith("node:")) this.statements.set(id, text);
    }
    if (this.statements.size > known) this.changed.fire();
    return found;
  }

  explain(event: TraceEvent): Promise<Explanation | null> {
    return this.server.execute("touba.explainFailure", { ...this.origin, event });
  }
}
