// One drawing of one network: which groups are open, and where the camera stands.
import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { type Camera, contains, type Extent, fitted, opening, showing, visibleRect, zoomed } from "../canvas/camera";
import { type Group, Hierarchy, type Item } from "../graph/groups";
import { type Network, splitId, type Vertex } from "../graph/network";
import type { Rect } from "../layout/layered";
import { Scene } from "../layout/scene";
import type { Tab } from "./tab";

export type Side = "model" | "engine";

export class Pane {
  readonly camera = signal<Camera>({ x: 0, y: 0, scale: 1 });
  readonly extent = signal<Extent>({ width: 0, height: 0 });
  readonly unfolded = signal<ReadonlySet<string>>(new Set()); // Folded vertices that were asked for.
  private readonly choices = signal<ReadonlyMap<string, boolean>>(new Map());
  private wanted: string[] = []; // What to show once the pane has a size.

  readonly hierarchy = computed(() => {
    const [network, folded, unfolded] = [this.network.value, this.folded.value, this.unfolded.value];
    const shown = network.vertices.filter((vertex) => !folded.has(vertex) || unfolded.has(vertex.id));
    return new Hierarchy(network, shown);
  });

  readonly scene = computed(() => new Scene(this.hierarchy.value.root, (group) => this.isOpen(group)));

  constructor(
    readonly tab: Tab,
    readonly side: Side,
    readonly network: ReadonlySignal<Network>,
    readonly folded: ReadonlySignal<ReadonlySet<Vertex>>,
  ) {}

  isOpen(group: Group): boolean {
    return this.choices.value.get(group.id) ?? this.hierarchy.value.openAtFirst.has(group.id);
  }

  item(id: string): Item | undefined {
    return this.network.value.byId.get(id) ?? this.hierarchy.value.groups.get(id);
  }

  /** What a vertex, a group or a tensor stands for. A tensor gives its maker and its readers. */
  verticesOf(id: string): Vertex[] {
    const item = this.item(id);
    if (item) return item.kind === "group" ? item.vertices : [item];
    const { kind, name } = splitId(id);
    const { producers, readers } = this.network.value;
    return kind === "tensor" ? [producers.get(name) ?? [], readers.get(name) ?? []].flat() : [];
  }

  get bounds(): Rect {
    const { width, height } = this.scene.value.root;
    return { x: 0, y: 0, width: Math.max(1, width), height: Math.max(1, height) };
  }

  resize(extent: Extent): void {
    const [before, camera] = [this.extent.value, this.camera.value];
    this.extent.value = extent;
    if (before.width > 0) {
      this.camera.value = { ...camera, x: camera.x + (extent.width - before.width) / 2 };
      return;
    }
    this.home();
    this.reveal(this.wanted);
  }

  home(): void {
    const first = this.scene.value.root.boxes.at(0);
    this.camera.value = opening(this.bounds, first ? first.x + first.width / 2 : 0, this.extent.value);
  }

  fit(): void {
    this.camera.value = fitted(this.bounds, this.extent.value);
  }

  /** A model that is being built stays whole in view for as long as it fits. */
  keepWhole(): void {
    const [camera, extent] = [this.camera.value, this.extent.value];
    const whole = fitted(this.bounds, extent);
    if (whole.scale >= camera.scale && !contains(visibleRect(camera, extent), this.bounds)) this.camera.value = whole;
  }

  zoom(factor: number, x = this.extent.value.width / 2, y = this.extent.value.height / 2): void {
    this.camera.value = zoomed(this.camera.value, factor, x, y);
  }

  pan(x: number, y: number): void {
    const camera = this.camera.value;
    this.camera.value = { ...camera, x: camera.x + x, y: camera.y + y };
  }

  /** Makes a change to the scene, while the item `anchor` stays where it is on the screen. */
  steadily(anchor: string | undefined, change: () => void): void {
    batch(() => {
      const rectOf = (): Rect | undefined => (anchor === undefined ? this.bounds : this.scene.value.rects.get(anchor));
      const before = rectOf();
      change();
      const after = rectOf();
      if (!before || !after) return;
      const { scale } = this.camera.value;
      this.pan((before.x + before.width / 2 - after.x - after.width / 2) * scale, (before.y - after.y) * scale);
    });
  }

  setOpen(group: Group, isOpen: boolean): void {
    this.steadily(group.id, () => this.choose([group], isOpen));
    if (!isOpen) this.reveal([group.id]);
  }

  setAllOpen(isOpen: boolean): void {
    batch(() => {
      this.choose([...this.hierarchy.value.groups.values()], isOpen);
      this.home();
    });
  }

  /** Opens what hides these items, and brings them into view; the first matters most. */
  reveal(ids: string[]): void {
    this.wanted = ids;
    if (this.extent.value.width === 0) return;
    batch(() => {
      const isFolded = (id: string): boolean => {
        const vertex = this.network.value.byId.get(id);
        return vertex !== undefined && !this.hierarchy.value.shows(vertex);
      };
      if (ids.length > 0 && ids.every(isFolded)) this.unfolded.value = new Set([...this.unfolded.value, ...ids]);
      const closed = ids.flatMap((id) => this.hierarchy.value.ancestors(id)).filter((group) => !this.isOpen(group));
      if (closed.length > 0) this.choose(closed, true);
      const rects = ids.flatMap((id) => this.scene.value.rects.get(id) ?? []);
      if (rects.length > 0) this.camera.value = showing(this.camera.value, rects, this.extent.value);
    });
  }

  private choose(groups: Group[], isOpen: boolean): void {
    this.choices.value = new Map([...this.choices.value, ...groups.map(({ id }) => [id, isOpen] as const)]);
  }
}
