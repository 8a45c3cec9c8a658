// All the workflows in a worker share one copy of these modules, so none of them may keep state at module level.
export { fabricControl } from './control.js';
export { phoneSession } from './session.js';
export { webhookDelivery } from './webhook.js';
