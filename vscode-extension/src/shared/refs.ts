// Takes apart the refs that name declarations.

/** The kinds of declaration that a run can start at, with the most likely choice first. */
export const ENTRY_KINDS = ["strategy", "trigger", "skill", "function", "tool"];

export function kindOf(ref: string): string {
  return ref.slice(0, Math.max(0, ref.indexOf(":")));
}

export function nameOf(ref: string): string {
  return ref.slice(ref.indexOf("/") + 1);
}

/** Splits a ref such as `tool:shop.orders/Ship`. */
export function parseRef(ref: string): { kind: string; module: string; name: string } {
  const [, kind = "", module = "", name = ref] = /^(\w+):([^/]*)\/(.+)$/.exec(ref) ?? [];
  return { kind, module, name };
}
