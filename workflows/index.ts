export { fabricControl } from './control.js';
export { phoneSession } from './session.js';
export { webhookDelivery } from './webhook.js';
