import { useEffect, useState } from "preact/hooks";

/** The answer to the question that `key` stands for, and never that to an earlier one. */
export function useAnswer<Result>(key: string, question: () => Promise<Result>): Result | undefined {
  const [answer, setAnswer] = useState<{ key: string; result: Result }>();
  useEffect(() => {
    let isWanted = true;
    // The status bar tells of a server that is down, and each caller has something to show without it.
    question().then(
      (result) => isWanted && setAnswer({ key, result }),
      () => undefined,
    );
    return () => void (isWanted = false);
  }, [key]);
  return answer?.key === key ? answer.result : undefined;
}
