import type { Actor, Row } from "../../src/run/timeline/rows";
import { Icon } from "../shared/Icon";
import { KIND_ICONS, partsOf } from "../shared/kinds";
import type { Line } from "./outline";
import { duration, visible } from "./texts";

export const ROW_HEIGHT = 22;

const DEEPEST_INDENT = 16;
const ICONS: Record<Row["kind"], string> = {
  run: "debug-start",
  call: "arrow-right",
  group: "list-tree",
  branch: "git-branch",
  step: "circle-small-filled",
  choice: "git-compare",
  exit: "newline",
  message: "comment",
  question: "question",
  approval: "shield",
  decision: "sparkle",
  failure: "error",
  other: "info",
};
const STATUSES = {
  running: ["loading", "Running"],
  waiting: ["debug-pause", "Waiting"],
  done: ["check", "Done"],
  failed: ["close", "Failed"],
  stopped: ["circle-slash", "Stopped"],
  unfinished: ["ellipsis", "Unfinished"],
} as const;
const ACTORS: Partial<Record<Actor, string>> = { model: "model", person: "person", you: "played" };
/** The statement says more than our title for these. */
const QUOTED = new Set<Row["kind"]>(["step", "choice", "exit", "message"]);

interface Props {
  line: Line;
  index: number;
  statement: string | undefined;
  isSelected: boolean;
  onChoose: () => void;
  onToggle: () => void;
}

export function RowView({
  line: { row, depth, isOpen },
  index,
  statement,
  isSelected,
  onChoose,
  onToggle,
}: Props) {
  const kind = row.kind === "call" && row.ref ? partsOf(row.ref).kind : "";
  const icon = row.kind === "run" && row.status ? "debug-stop" : (KIND_ICONS[kind] ?? ICONS[row.kind]);
  // One word, such as `show`, says less.
  const isQuoted = statement && statement.includes(" ") && QUOTED.has(row.kind);
  const [title, note] = [
    visible(isQuoted ? statement : row.title),
    visible(row.note ?? "").replaceAll("`", ""),
  ];
  const ms = (row.endedAt ?? NaN) - (row.startedAt ?? NaN);
  const status = row.status && row.kind !== "failure" && STATUSES[row.status];
  const toggle = (event: Event) => {
    event.stopPropagation();
    onToggle();
  };
  return (
    <div
      id={`row-${row.id}`}
      class={`row is-${row.kind} ${row.status ?? ""}`}
      role="treeitem"
      aria-level={depth + 1}
      aria-expanded={isOpen}
      aria-selected={isSelected}
      style={{ top: index * ROW_HEIGHT, height: ROW_HEIGHT, "--depth": Math.min(depth, DEEPEST_INDENT) }}
      title={note ? `${title}: ${note}` : title}
      onClick={onChoose}
    >
      <span class="indent" />
      <span class="twistie" onClick={isOpen === undefined ? undefined : toggle}>
        {isOpen !== undefined && <Icon name={isOpen ? "chevron-down" : "chevron-right"} />}
      </span>
      <Icon name={icon} class={`sign kind-${kind}`} />
      <span class="words">
        <span class={isQuoted ? "statement" : "title"}>{title}</span>
        {note && <span class="muted"> {note}</span>}
      </span>
      {row.by && ACTORS[row.by] && <span class="tag">{ACTORS[row.by]}</span>}
      {ms > 0 && <span class="time">{duration(ms)}</span>}
      <span class="status">
        {status && (
          <Icon
            name={status[0]}
            label={status[1]}
            class={row.status === "running" ? "codicon-modifier-spin" : ""}
          />
        )}
      </span>
    </div>
  );
}
