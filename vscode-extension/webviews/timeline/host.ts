// The page's side of the bridge to the extension.

import { useEffect, useState } from "preact/hooks";

import type { PageState, Requests, RunTarget, Screen, ToPage } from "../../src/run/pageProtocol";
import type { Row } from "../../src/run/timeline/rows";

/** The rows change in place, since there may be a hundred thousand. Each change brings a new `Trace`. */
export interface Trace {
  rows: Row[];
  /** The first line of each statement, by node id. */
  statements: Record<string, string>;
  /** It grows when the rows are no longer those that were shown before. */
  generation: number;
}

export interface PageModel {
  screen?: Screen;
  trace: Trace;
  /** Why the last thing that the user asked for was not done. */
  mishap?: string;
}

const api = acquireVsCodeApi<PageState>();
const pending = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
let shown: PageModel = { trace: { rows: [], statements: {}, generation: 0 } };
let draw: (shown: PageModel) => void;
let lastId = 0;

function change(fields: Partial<PageModel>): void {
  draw((shown = { ...shown, ...fields }));
}

export function ask<Name extends keyof Requests>(
  method: Name,
  ...[argument]: Parameters<Requests[Name]>
): Promise<ReturnType<Requests[Name]>> {
  return new Promise((resolve, reject) => {
    pending.set(++lastId, { resolve, reject });
    api.postMessage({ id: lastId, method, argument });
  });
}

/** Sends a request on the user's behalf. If it fails, the page says why. */
export function act<Name extends keyof Requests>(method: Name, ...given: Parameters<Requests[Name]>): void {
  dismissError();
  ask(method, ...given).catch((error: Error) => change({ mishap: error.message }));
}

export function dismissError(): void {
  if (shown.mishap) change({ mishap: undefined });
}

export function storeSubject(subject: RunTarget): void {
  api.setState({ version: 1, subject });
}

function receive(message: ToPage): void {
  if (message.type === "screen") return change({ screen: message.screen });
  if (message.type === "rows") {
    const { generation } = shown.trace;
    const earlier = message.isFresh ? { rows: [], statements: {}, generation: generation + 1 } : shown.trace;
    for (const row of message.rows) earlier.rows[row.id] = row;
    return change({
      trace: { ...earlier, statements: Object.assign(earlier.statements, message.statements) },
    });
  }
  const asker = pending.get(message.id);
  pending.delete(message.id);
  if (message.error === undefined) asker?.resolve(message.result as never);
  else asker?.reject(new Error(message.error));
}

export function connect(onChange: (shown: PageModel) => void): void {
  draw = onChange;
  addEventListener("message", ({ data }: MessageEvent<ToPage>) => receive(data));
  draw(shown);
  act("ready");
}

/** The result of the request that `key` identifies, and never that of an earlier request. */
export function useRequest<Result>(key: string, question: () => Promise<Result>): Result | undefined {
  const [answer, setAnswer] = useState<{ key: string; result: Result }>();
  useEffect(() => {
    let isWanted = true;
    // The status bar reports a server that is down, and each caller has something to show without it.
    question().then(
      (result) => isWanted && setAnswer({ key, result }),
      () => undefined,
    );
    return () => void (isWanted = false);
  }, [key]);
  return answer?.key === key ? answer.result : undefined;
}
