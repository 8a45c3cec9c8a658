import { config } from 'zod';

// Zod probes for eval as it builds a schema, which the content security policy reports. This must load first.
config({ jitless: true });
