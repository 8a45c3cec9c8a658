import { SYSTEM_PACKAGES } from '../../../activities/devices/mock/system-ui.js';
import { helperHasField } from './helpers.js';
import { idOf, type PhoneState, SERVER, type SimWindow } from './state.js';
import { boundsText } from './xml.js';

export const MAIN_DISPLAY_ID = '4619827259835644672';

const named = ({ profile }: PhoneState, window: SimWindow) =>
  `Window{${profile.nameWindow(idOf(window.package + window.title), window)}}`;
const record = (activity: string) => `ActivityRecord{${idOf(activity)} u0 ${activity} t12}`;

function focusLines(phone: PhoneState): string[] {
  const window = phone.focusedWindow;
  const app =
    phone.apiLevel > 28 ? record(phone.activity) : `AppWindowToken{1 token=Token{2 ${record(phone.activity)}}}`;
  const lines = [`  mCurrentFocus=${window && phone.isAwake ? named(phone, window) : 'null'}`, `  mFocusedApp=${app}`];
  return phone.quirks.focusLines?.(lines) ?? lines;
}

function displays(phone: PhoneState): string[] {
  const { width, height } = phone.size;
  const physical = phone.quirks.physicalSize ?? phone.size;
  const second = [
    '  Display: mDisplayId=2 rootTasks=1',
    '    init=720x480 160dpi cur=720x480 app=720x480',
    '  mCurrentFocus=null',
    '    mAwake=false',
  ];
  return [
    'WINDOW MANAGER DISPLAY CONTENTS (dumpsys window displays)',
    ...(phone.quirks.secondDisplay ? [...second, `  mFocusedApp=${record('com.example.bank/.Cast')}`] : []),
    '  Display: mDisplayId=0 rootTasks=3',
    `    init=${physical.width}x${physical.height} 420dpi cur=${width}x${height} app=${width}x${height - 100} rng=1x1-2x2`,
    ...(phone.apiLevel > 28
      ? [...focusLines(phone), `    mAwake=${phone.isAwake} mScreenOnEarly=${phone.isAwake}`]
      : []),
  ];
}

function windowLines(phone: PhoneState, window: SimWindow, index: number): string[] {
  const frame = boundsText(window.bounds);
  const { touchable: region } = window;
  const inset = window.type === 'INPUT_METHOD' && region ? region.top : 0;
  return [
    `  Window #${index} ${named(phone, window)}:`,
    `    mDisplayId=${window.display ?? 0} rootTaskId=1 mSession=Session{2d76c0 765:u0a10169}`,
    `    mOwnerUid=10169 showForAllUsers=false package=${window.package} appop=NONE`,
    `    mAttrs={(0,0)(fillxfill) sim={adjust=pan} ty=${window.type} fmt=TRANSLUCENT${window.alpha ? ` alpha=${window.alpha}` : ''}`,
    `      fl=${phone.profile.printFlags('fl', window.flags ?? 'LAYOUT_IN_SCREEN SPLIT_TOUCH')}`,
    `      pfl=${phone.profile.printFlags('pfl', window.privateFlags ?? 'USE_BLAST')}`,
    ...(window.attributes ?? []),
    '      bhv=DEFAULT}',
    `    mGivenContentInsets=[0,${inset}][0,0] mGivenVisibleInsets=[0,${inset}][0,0]`,
    ...(region
      ? [`    touchable region=SkRegion((${region.left},${region.top},${region.right},${region.bottom}))`]
      : []),
    `    mHasSurface=${!window.hidden} isReadyForDisplay()=${!window.hidden}`,
    phone.apiLevel > 30
      ? `    Frames: parent=[0,0][9,9] display=[0,0][9,9] frame=${frame} last=${frame} insetsChanged=false`
      : `    Frames: containing=[0,0][9,9] parent=[0,0][9,9]\n    mFrame=${frame} last=${frame}`,
    `      mDrawState=${window.hidden ? 'NO_SURFACE' : window.undrawn ? 'DRAW_PENDING' : 'HAS_DRAWN'}       mLastHidden=${Boolean(window.hidden || window.undrawn)}`,
    `    isOnScreen=${!window.hidden}`,
    `    isVisible=${!window.hidden}`,
  ];
}

const windows = (phone: PhoneState) => [
  'WINDOW MANAGER WINDOWS (dumpsys window windows)',
  ...phone.windows.reverse().flatMap((window, index) => windowLines(phone, window, index)),
  ...(phone.quirks.noWallpaper && phone.focusedWindow
    ? [
        '  Hiding System Alert Windows:',
        ...windowLines(phone, phone.focusedWindow, 0).map((it) => it.replace('Window #', '#')),
      ]
    : []),
  ...(phone.apiLevel > 28 ? ['  mTopFocusedDisplayId=0'] : focusLines(phone)),
];

const policy = (phone: PhoneState) => [
  'WINDOW MANAGER POLICY STATE (dumpsys window policy)',
  ...(phone.apiLevel > 28 ? [] : [`    mAwake=${phone.isAwake}mScreenOnEarly=${phone.isAwake}`]),
  '    KeyguardServiceDelegate',
  `      showing=${phone.lock !== 'none'}`,
  '      showingAndNotOccluded=true',
  `      secure=${phone.lock === 'secure'}`,
];

const activities = (phone: PhoneState) => [
  `    * Hist  #1: ${record(phone.activity)}`,
  `      launchedFromUid=10100 launchedFromPackage=${phone.screen.foreground.about ?? 'com.android.shell'} userId=0`,
  `    * Hist  #0: ${record('com.example.bank/.Hidden')}`,
  '      launchedFromUid=10101 launchedFromPackage=com.example.messages userId=0',
];

function recents(phone: PhoneState): string[] {
  const task = (id: number, type: string, app: string) => {
    const stack = ` U=0 StackId=${phone.closedTasks.has(app) ? -1 : id} sz=1`;
    const header =
      phone.apiLevel > 29
        ? `Task{${idOf(app)} #${id} type=${type} A=10100:${app}${phone.apiLevel > 30 ? '' : stack}}`
        : `TaskRecord{${idOf(app)} #${id + 500} A=${app}${stack}}`;
    return `${header}\n    ${phone.apiLevel > 28 ? 'mActivityComponent' : 'realActivity'}=${app}/.Main`;
  };
  const tasks = [
    task(0, 'home', SYSTEM_PACKAGES.launcher),
    ...[...phone.recents].map(([id, app]) => task(id, 'standard', app)),
  ];
  return [
    'ACTIVITY MANAGER RECENT TASKS (dumpsys activity recents)',
    ...tasks.map((it, index) => `  * Recent #${index}: ${it}`),
  ];
}

const SERVICES: Record<string, (phone: PhoneState) => string[]> = {
  'window displays': displays,
  'window windows': windows,
  'window policy': policy,
  'activity activities': activities,
  'activity recents': recents,
  display: () => [
    "  mViewports=[DisplayViewport{type=EXTERNAL, valid=true, displayId=2, uniqueId='local:77', physicalPort=1}, " +
      `DisplayViewport{type=INTERNAL, valid=true, displayId=0, uniqueId='local:${MAIN_DISPLAY_ID}', physicalPort=0}]`,
  ],
  input_method: (phone) => {
    const isShown = phone.windows.some(({ type }) => type === 'INPUT_METHOD');
    const keyboard = phone.settings.get('secure/default_input_method') ?? '';
    const isBound = !phone.usesHelperKeyboard || helperHasField(phone);
    const service = [
      `Input method service state for ${keyboard.replace('/', '')}@5e1f2a:`,
      `  mInputStarted=true mInputViewStarted=${isShown} mCandidatesViewStarted=false`,
      `  mIsInputViewShown=${isShown} mStatusIcon=0`,
    ];
    return [
      `  mCurMethodId=${keyboard}`,
      `  mShowRequested=${isShown} mInputShown=${isShown}`,
      ...(isBound ? service : []),
    ];
  },
  wifi: ({ networks }) =>
    [...networks].map(([id, name]) => `* ID: ${id} SSID: "${name}" PROVIDER-NAME: null BSSID: null`),
  account: ({ accounts, profile }) => [
    'User UserInfo{0:Owner:c13}:',
    `  Accounts: ${accounts.length}`,
    ...accounts.map(({ name, type }) => `    Account {name=${name}, type=${type}}`),
    `  RegisteredServicesCache: ${accounts.length} services`,
    ...accounts.map(({ type }) => {
      const app = type === 'com.google' ? 'com.google.android.gms' : type;
      return `    ServiceInfo: AuthenticatorDescription {type=${type}}, ComponentInfo{${app}/${app}.Auth}, uid 10144`;
    }),
    ...Object.entries(profile.otherUsers).flatMap(([id, name]) => [
      `User UserInfo{${id}:${name}:1030}:`,
      '  Accounts: 1',
      '    Account {name=sam@example.org, type=com.osp.app.signin}',
    ]),
  ],
  [`deviceidle whitelist +${SERVER}`]: () => [`Added: ${SERVER}`],
};

const packageDump = (name: string) => [
  'Packages:',
  `  Package [${name}] (${idOf(name)}):`,
  '    requested permissions:',
  '      android.permission.INTERNET',
  '      android.permission.READ_LOGS',
  '      android.permission.READ_SMS: restricted=true',
  '      android.permission.CAMERA',
  '    install permissions:',
  '      android.permission.INTERNET: granted=true',
];

export function dumpsys(phone: PhoneState, args: string[]) {
  const isApp = args[0] === 'package' && phone.machine.apps.some((app) => app.package === args[1]);
  const lines = isApp ? packageDump(args[1] as string) : SERVICES[args.join(' ')]?.(phone);
  return lines ? { out: lines.join('\n') } : { err: `Can't find service: ${args[0]}` };
}
