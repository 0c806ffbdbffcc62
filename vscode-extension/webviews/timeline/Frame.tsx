// What is around the content of the run view and of a trace.

import type { ComponentChildren } from "preact";

import type { NoticeScreen } from "../../src/run/pageProtocol";
import { parseRef } from "../../src/shared/refs";
import { Icon, KIND_ICONS } from "../shared/Icon";
import { Prose } from "./components";
import { escapeInvisible } from "./format";
import { act, dismissError } from "./host";

interface Props {
  entry: string;
  isRehearsal: boolean;
  standing?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

/** The page's header and body. A rehearsal differs from a real run in word, icon, colour and line style. */
export function Frame({ entry, isRehearsal, standing, actions, children }: Props) {
  const { kind, name } = parseRef(entry);
  return (
    <main class={isRehearsal ? "rehearsal" : "real"}>
      <header>
        <span class="mode">
          <Icon name={isRehearsal ? "beaker" : "play"} />
          {isRehearsal ? "Rehearsal" : "Real run"}
        </span>
        <h1 title={escapeInvisible(entry)}>
          <Icon name={KIND_ICONS[kind] ?? "history"} class={`sign kind-${kind}`} /> {escapeInvisible(name)}
        </h1>
        <span class="standing" role="status">
          {standing}
        </span>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </main>
  );
}

export function Notice({ screen: { title, text, offer } }: { screen: NoticeScreen }) {
  return (
    <main class="notice">
      <Icon name={offer === "trust" ? "workspace-untrusted" : "history"} />
      <h1>{title}</h1>
      <p>{text}</p>
      {offer === "trust" && <button onClick={() => act("manageTrust")}>Manage Workspace Trust</button>}
      {offer === "text" && <button onClick={() => act("openAsText")}>Open as Text</button>}
    </main>
  );
}

export function Loading() {
  return (
    <p class="loading muted">
      <Icon name="loading" class="codicon-modifier-spin" /> Loading…
    </p>
  );
}

export function ErrorBanner({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <div class="mishap" role="alert">
      <Icon name="warning" />
      <p>
        <Prose text={text} />
      </p>
      <button class="quiet" aria-label="Dismiss" onClick={dismissError}>
        <Icon name="close" />
      </button>
    </div>
  );
}
