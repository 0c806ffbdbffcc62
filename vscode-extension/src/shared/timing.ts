// Polling and throttling.

import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 20;
const MAX_POLLS = 150;

/** Polls for something that VS Code fires no event for. It gives up after about three seconds. */
export async function poll<Found>(
  look: () => Found | undefined | PromiseLike<Found | undefined>,
): Promise<Found | undefined> {
  for (let polls = 0; polls < MAX_POLLS; polls++) {
    await sleep(POLL_MS);
    const found = await look();
    if (found) return found;
  }
  return undefined;
}

/** Returns a function that runs `work` after a delay, once for many calls and never concurrently. */
export function throttled(delayMs: number, work: () => void | Promise<void>): () => void {
  let [isDue, isBusy] = [false, false];
  const ask = () => {
    isDue = true;
    if (isBusy) return;
    isBusy = true;
    setTimeout(() => void perform(), delayMs);
  };
  const perform = async () => {
    isDue = false;
    try {
      await work();
    } finally {
      isBusy = false;
      if (isDue) ask();
    }
  };
  return ask;
}
