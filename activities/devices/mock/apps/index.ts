import type { App } from '../app.js';
import { bank } from './bank.js';
import { browser } from './browser.js';
import { counter } from './counter.js';
import { gallery } from './gallery.js';
import { messages } from './messages.js';
import { notes } from './notes.js';
import { sampleApp } from './sample.js';
import { settings } from './settings.js';

export const FACTORY_APPS: readonly App[] = [notes, messages, bank, counter, settings, gallery, browser];

export function appFor(packageName: string): App {
  return FACTORY_APPS.find((app) => app.package === packageName) ?? sampleApp(packageName);
}
