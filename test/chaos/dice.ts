import { createHash } from 'node:crypto';

/** Seeded choices. Each actor has dice of its own, so that its choices do not depend on how the others are scheduled. */
export class Dice {
  private throws = 0;

  constructor(private readonly seed: string) {}

  for(actor: string): Dice {
    return new Dice(`${this.seed}/${actor}`);
  }

  between(lowest: number, highest: number): number {
    const drawn = createHash('sha256')
      .update(`${this.seed}#${this.throws++}`)
      .digest()
      .readUInt32BE();
    return lowest + (drawn % (highest - lowest + 1));
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, Math.max(0, items.length - 1))];
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }
}
