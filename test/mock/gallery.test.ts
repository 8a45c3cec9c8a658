import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { createMockPhones } from '../../activities/devices/mock/index.js';
import { decodeDump } from '../../core/screen/decode.js';
import type { Layout } from '../../core/screen/model.js';
import { parseDump } from '../../core/screen/parse.js';
import { renderText } from '../../core/screen/text.js';
import { buildView } from '../../core/screen/view.js';
import { Database } from '../../store/database.js';
import { nodesOf, PhoneUser } from '../support/phone-user.js';
import { freshDatabase, uniqueName } from '../support/servers.js';

const GALLERY = 'com.example.gallery';
const scratch = await mkdtemp(join(tmpdir(), 'gallery-'));

let db: Database;
beforeAll(async () => {
  db = new Database(await freshDatabase());
});
afterAll(() => Promise.all([db.close(), rm(scratch, { recursive: true })]));

const dump = (text: string) =>
  `<hierarchy><node class="android.widget.Button" package="org.other" text="${text}" clickable="true" bounds="[0,0][800,480]"/></hierarchy>`;
const asText = (layout: Layout) => renderText(buildView(layout, { firstRef: 1, format: 'text' }));

async function folderOf(files: Record<string, string>) {
  const folder = await mkdtemp(join(scratch, 'screens-'));
  for (const [name, contents] of Object.entries(files)) await writeFile(join(folder, name), contents);
  return folder;
}

const ownFolder = () => folderOf({ 'b.xml': dump('Second'), 'a.xml': dump('First'), '._a.xml': '\0', 'c.txt': '' });

async function openGallery(screensDir?: string) {
  const user = new PhoneUser((await createMockPhones(db, { screensDir }))(uniqueName('mock')));
  await user.launch(GALLERY);
  return user;
}

it('shows each dump in name order, as its own, at the dump’s size', async () => {
  const folder = process.env.PHONE_TEST_SCREENS || (await ownFolder());
  const user = await openGallery(folder);
  for (const name of (await readdir(folder)).filter((file) => /^\w.*\.xml$/.test(file)).sort()) {
    const expected = parseDump(decodeDump(await readFile(join(folder, name))));
    const screen = await user.phone.read();
    expect(screen.foreground).toEqual({ package: GALLERY, screen: name, role: 'app' });
    expect(asText(screen)).toBe(asText(expected));
    expect(nodesOf(screen).filter((node) => node.package !== GALLERY)).toEqual([]);
    const size = { width: expected.width, height: expected.height };
    expect(await sharp(await user.phone.screenshot()).metadata()).toMatchObject(size);
    await user.key('page_down');
  }
});

it('turns pages with keys alone, and stops at both ends', async () => {
  const user = await openGallery(await ownFolder());
  const seen = [await user.key('page_up'), await user.tap('First'), await user.swipe(400, 10)];
  seen.push(await user.key('page_down'), await user.key('page_down'), await user.key('page_up'));
  expect(seen.map(({ screen }) => screen)).toEqual(['a.xml', 'a.xml', 'a.xml', 'b.xml', 'b.xml', 'a.xml']);
});

it('says how to fill it when there is no folder', async () => {
  expect((await (await openGallery()).texts()).join()).toContain('PHONE_MOCK_SCREENS');
});

it('refuses a bad folder at once, naming the cause', async () => {
  await expect(openGallery(join(scratch, 'absent'))).rejects.toThrow(/PHONE_MOCK_SCREENS.*absent.*no such file/);
  await expect(openGallery(await folderOf({}))).rejects.toThrow(/PHONE_MOCK_SCREENS.*no \.xml dumps/);
  await expect(openGallery(await folderOf({ 'bad.xml': 'hello' }))).rejects.toThrow(/PHONE_MOCK_SCREENS.*bad\.xml/);
});
