/** The apps that the fabric itself installs. No lease sees or touches them, and no cleaning removes them. */

export const SERVER_PACKAGE = 'io.appium.uiautomator2.server';
export const TEST_PACKAGE = `${SERVER_PACKAGE}.test`;
export const SNAPSHOT_HELPER = 'com.callstack.agentdevice.snapshothelper';
export const KEYBOARD_HELPER = 'com.callstack.agentdevice.imehelper';

export const FABRIC_PACKAGES = [SERVER_PACKAGE, TEST_PACKAGE, SNAPSHOT_HELPER, KEYBOARD_HELPER];

export const isFabricPackage = (name: string) => FABRIC_PACKAGES.includes(name);
