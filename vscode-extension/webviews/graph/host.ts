import type { GraphTarget, PageRequest } from "../../src/graph/protocol";
import type { Camera } from "./geometry";

interface Stored {
  version: 1;
  subject?: GraphTarget;
  /** The camera of each drawing that the user has zoomed or panned, the latest last. */
  cameras?: [string, Camera][];
}

const MAX_CAMERAS = 30;
const api = acquireVsCodeApi<Stored>();

export function send(request: PageRequest): void {
  api.postMessage(request);
}

export function storeSubject(subject: GraphTarget): void {
  api.setState({ ...api.getState(), version: 1, subject });
}

export function storedCamera(key: string): Camera | undefined {
  return new Map(api.getState()?.cameras).get(key);
}

export function storeCamera(key: string, camera: Camera): void {
  const cameras = (api.getState()?.cameras ?? []).filter(([other]) => other !== key);
  cameras.push([key, camera]);
  api.setState({ ...api.getState(), version: 1, cameras: cameras.slice(-MAX_CAMERAS) });
}
