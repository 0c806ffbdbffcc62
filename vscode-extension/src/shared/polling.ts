import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 20;
const MOST_POLLS = 150;

/** For what VS Code does with no event to tell of it. It gives up after about three seconds. */
export async function polled<Found>(
  look: () => Found | undefined | PromiseLike<Found | undefined>,
): Promise<Found | undefined> {
  for (let polls = 0; polls < MOST_POLLS; polls++) {
    await sleep(POLL_MS);
    const found = await look();
    if (found) return found;
  }
  return undefined;
}
