import * as vscode from "vscode";

/** A prompt that is put away ends whatever it was a part of. */
export async function answered<Answer>(prompt: Thenable<Answer | undefined>): Promise<Answer> {
  const answer = await prompt;
  if (answer === undefined) throw new vscode.CancellationError();
  return answer;
}

/** A list would draw `$(name)` in somebody's text as an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}
