import { OWNER_BREAKS } from './owners.js';
import { POOL_BREAKS } from './pool.js';
import { SERVICE_BREAKS } from './services.js';
import { STEP_BREAKS } from './step.js';
import { TENANT_BREAKS } from './tenants.js';

export const BREAKS = { ...STEP_BREAKS, ...OWNER_BREAKS, ...POOL_BREAKS, ...SERVICE_BREAKS, ...TENANT_BREAKS };
