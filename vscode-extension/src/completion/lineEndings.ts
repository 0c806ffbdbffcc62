// What Enter means while a completion list is open at the end of a line. The server supplies the words.

/** The texts at the cursor that would finish the line. The server applies the same rule. */
export interface LineEndings {
  /** The column at which the items' text would begin. */
  start: number;
  /** Each of these ends the line. */
  words: string[];
  /** A pattern for a name that may be declared later. It ends the line too, unless it starts a label. */
  newName: string | null;
}

export interface Suggestion {
  label: string;
  /** Accepting it writes its label and nothing else. */
  isPlain: boolean;
}

export function isLineFinished(endings: LineEndings, suggestions: Suggestion[], text: string): boolean {
  const typed = text.trimEnd();
  const isName = endings.newName !== null && new RegExp(endings.newName).test(typed);
  return (
    endings.words.includes(typed) || (isName && !suggestions.some(({ label }) => label.startsWith(typed)))
  );
}

/**
 * Whether the next key could finish the line without VS Code knowing.
 * It sees for itself that a plain item is fully typed, since `editor.acceptSuggestionOnEnter` is `smart`.
 */
export function isOneKeyShort(endings: LineEndings, suggestions: Suggestion[], typed: string): boolean {
  return endings.words.some(
    (word) =>
      word.slice(0, -1) === typed && !suggestions.some(({ label, isPlain }) => isPlain && label === word),
  );
}
