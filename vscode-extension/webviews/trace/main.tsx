import "../shared/base.css";
import "../timeline/page.css";
import "../timeline/timeline.css";

import { render } from "preact";

import { Loading, Mishap, Notice } from "../timeline/Frame";
import { connect } from "../timeline/host";
import { TraceView } from "./TraceView";

connect(({ screen, trace, mishap }) => {
  render(
    <>
      {!screen && <Loading />}
      {screen?.kind === "notice" && <Notice screen={screen} />}
      {screen?.kind === "trace" && <TraceView screen={screen} trace={trace} />}
      <Mishap text={mishap} />
    </>,
    document.body,
  );
});
