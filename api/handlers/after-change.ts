import { FabricError } from '../../core/errors.js';
import { DatabaseUnavailable } from '../../store/database.js';

/** Once a call has changed something, losing the database must not give `unavailable`, which says that nothing ran. */
export function afterChange<Result>(rest: Promise<Result>): Promise<Result> {
  return rest.catch((error) => {
    if (!(error instanceof DatabaseUnavailable)) throw error;
    throw new FabricError(
      'outcome_unknown',
      'The link to the database broke after this had begun. Check whether it took effect, or repeat it.',
    );
  });
}
