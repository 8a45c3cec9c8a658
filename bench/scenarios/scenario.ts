import type { Report } from '../report.js';
import type { Lab } from '../rig/lab.js';
import type { Sizes } from '../sizes.js';

export interface Scenario {
  title: string;
  /** Too long for the default run. */
  onlyByName?: true;
  run(lab: Lab, report: Report, sizes: Sizes): Promise<void>;
}
