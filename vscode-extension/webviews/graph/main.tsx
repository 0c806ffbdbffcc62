import "../shared/base.css";
import "./page.css";
import "./drawing.css";

import { render } from "preact";

import type { Scene } from "../../src/graph/protocol";
import { App } from "./App";
import { send, storeSubject } from "./host";
import { Empty } from "./Notices";

addEventListener("message", ({ data: scene }: MessageEvent<Scene>) => {
  storeSubject(scene.subject);
  render(<App scene={scene} />, document.body);
});
render(
  <Empty icon="type-hierarchy-sub" title="Drawing…">
    <p>Waiting for the Touba server.</p>
  </Empty>,
  document.body,
);
send({ type: "ready" });
