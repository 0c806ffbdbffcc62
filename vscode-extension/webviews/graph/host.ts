import type { Request, Subject } from "../../src/graph/wire";
import type { Camera } from "./geometry";

interface Stored {
  version: 1;
  subject?: Subject;
  /** By drawing, for those that the user has zoomed or panned, the latest last. */
  cameras?: [string, Camera][];
}

const MOST_CAMERAS = 30;
const api = acquireVsCodeApi<Stored>();

export function send(request: Request): void {
  api.postMessage(request);
}

export function storeSubject(subject: Subject): void {
  api.setState({ ...api.getState(), version: 1, subject });
}

export function storedCamera(key: string): Camera | undefined {
  return new Map(api.getState()?.cameras).get(key);
}

export function storeCamera(key: string, camera: Camera): void {
  const cameras = (api.getState()?.cameras ?? []).filter(([other]) => other !== key);
  cameras.push([key, camera]);
  api.setState({ ...api.getState(), version: 1, cameras: cameras.slice(-MOST_CAMERAS) });
}
