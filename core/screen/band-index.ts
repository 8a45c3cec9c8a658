import { heightOf, overlaps } from './geometry.js';
import type { Rect } from './model.js';

/** A search looks at no more than this many entries, so that searching for every node of a screen takes linear time. */
const MAX_LOOKS = 256;

/** Finds rectangles by place. Each is filed in the one or two horizontal bands, of about its own height, that it touches. */
export class BandIndex<Entry extends { rect: Rect }> {
  private readonly levels: { bandPx: number; bands: Map<number, Entry[]> }[] = [];

  constructor(entries: Entry[]) {
    for (const entry of entries) {
      const bandPx = 4 ** Math.ceil(Math.log2(Math.max(16, heightOf(entry.rect))) / 2);
      let level = this.levels.find((it) => it.bandPx === bandPx);
      if (!level) {
        level = { bandPx, bands: new Map() };
        this.levels.push(level);
      }
      for (let band = Math.floor(entry.rect.top / bandPx); band * bandPx < entry.rect.bottom; band++) {
        const filed = level.bands.get(band);
        if (filed) filed.push(entry);
        else level.bands.set(band, [entry]);
      }
    }
    this.levels.sort((a, b) => b.bandPx - a.bandPx);
  }

  /** Whether `test` passes an entry that overlaps `area`. Tall entries are tried first, and one may be tried twice. */
  some(area: Rect, test: (entry: Entry) => unknown): boolean {
    let looks = 0;
    for (const { bandPx, bands } of this.levels) {
      for (let band = Math.floor(area.top / bandPx); band * bandPx < area.bottom && looks++ < MAX_LOOKS; band++) {
        const filed = bands.get(band);
        if (!filed) continue;
        for (const entry of filed) {
          if (looks++ >= MAX_LOOKS) return false;
          if (overlaps(entry.rect, area) && test(entry)) return true;
        }
      }
    }
    return false;
  }

  /** The entries that overlap `area` and pass the test. */
  filter(area: Rect, test: (entry: Entry) => boolean): Entry[] {
    const found: Entry[] = [];
    this.some(area, (entry) => {
      if (test(entry) && !found.includes(entry)) found.push(entry);
    });
    return found;
  }
}
