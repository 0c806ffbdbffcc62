/** However often the result is called, `work` runs once, after the delay, and never beside itself. */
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
