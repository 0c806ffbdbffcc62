import "../shared/base.css";
import "../timeline/page.css";
import "../timeline/timeline.css";
import "./form.css";

import { render } from "preact";

import { ErrorBanner, Loading, Notice } from "../timeline/Frame";
import { connect, storeSubject } from "../timeline/host";
import { FormView } from "./FormView";
import { RunView } from "./RunView";

connect(({ screen, trace, mishap }) => {
  if (screen && "subject" in screen && screen.subject) storeSubject(screen.subject);
  render(
    <>
      {!screen && <Loading />}
      {screen?.kind === "notice" && <Notice screen={screen} />}
      {screen?.kind === "form" && <FormView screen={screen} />}
      {screen?.kind === "run" && <RunView key={screen.subject.runId} screen={screen} trace={trace} />}
      <ErrorBanner text={mishap} />
    </>,
    document.body,
  );
});
