// What is around the content of the run view and of a trace.

import type { ComponentChildren } from "preact";

import type { NoticeScreen } from "../../src/run/screens";
import { Icon } from "../shared/Icon";
import { KIND_ICONS, partsOf } from "../shared/kinds";
import { act, dismissMishap } from "./host";
import { Prose } from "./Prose";
import { visible } from "./texts";

interface Props {
  entry: string;
  isRehearsal: boolean;
  standing?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

/** A rehearsal and a real run differ in word, icon, colour and line, so that no theme makes them alike. */
export function Frame({ entry, isRehearsal, standing, actions, children }: Props) {
  const { kind, name } = partsOf(entry);
  return (
    <main class={isRehearsal ? "rehearsal" : "real"}>
      <header>
        <span class="mode">
          <Icon name={isRehearsal ? "beaker" : "play"} />
          {isRehearsal ? "Rehearsal" : "Real run"}
        </span>
        <h1 title={visible(entry)}>
          <Icon name={KIND_ICONS[kind] ?? "history"} class={`sign kind-${kind}`} /> {visible(name)}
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

export function Mishap({ text }: { text: string | undefined }) {
  if (!text) return null;
  return (
    <div class="mishap" role="alert">
      <Icon name="warning" />
      <p>
        <Prose text={text} />
      </p>
      <button class="quiet" aria-label="Dismiss" onClick={dismissMishap}>
        <Icon name="close" />
      </button>
    </div>
  );
}
