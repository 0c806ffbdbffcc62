import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";

import { type Box, type Camera, fitted, opening, type Point, showing, type Size } from "./geometry";
import { storeCamera, storedCamera } from "./host";

/** Zoom and pan. It moves the sheet itself, so a drag renders nothing anew. */
export class Viewport {
  private readonly behaviour = zoom<HTMLElement, unknown>().scaleExtent([0.02, 3]).clickDistance(4);
  private readonly selection;
  private isFitted = false;

  constructor(
    private readonly frame: HTMLElement,
    sheet: HTMLElement,
    private readonly key: string,
  ) {
    this.behaviour
      .on("zoom", ({ transform: { x, y, k } }: D3ZoomEvent<HTMLElement, unknown>) => {
        sheet.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
      })
      .on("zoom.user", ({ sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        if (sourceEvent) this.keep();
      });
    this.selection = select(frame).call(this.behaviour).on("dblclick.zoom", null);
  }

  /** Where the user left it, or else at a good place to start. */
  open(drawing: Size, start: Point, isOverview: boolean): void {
    if (this.isFitted) this.fit(drawing);
    else this.move(storedCamera(this.key) ?? opening(drawing, this.screen, start, isOverview));
  }

  fit(drawing: Size): void {
    this.move(fitted(drawing, this.screen));
    this.keep();
    this.isFitted = true;
  }

  zoomBy(factor: number): void {
    this.behaviour.scaleBy(this.selection, factor);
    this.keep();
  }

  panBy({ x, y }: Point): void {
    const camera = this.camera;
    this.move({ k: camera.k, x: camera.x + x, y: camera.y + y });
    this.keep();
  }

  show(box: Box | undefined): void {
    if (box) this.move(showing(this.camera, box, this.screen));
  }

  private get camera(): Camera {
    const { x, y, k } = zoomTransform(this.frame);
    return { x, y, k };
  }

  private get screen(): Size {
    // A page that is not laid out yet has no size.
    return { width: Math.max(1, this.frame.clientWidth), height: Math.max(1, this.frame.clientHeight) };
  }

  private move({ x, y, k }: Camera): void {
    this.behaviour.transform(this.selection, zoomIdentity.translate(x, y).scale(k));
  }

  private keep(): void {
    this.isFitted = false;
    storeCamera(this.key, this.camera);
  }
}
