import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const root = dirname(createRequire(import.meta.url).resolve('phone-fabric/package.json'));

/** A file shipped with the package, found alike from the sources and from `dist`. */
export const packagePath = (relative: string) => join(root, relative);
