/** Maestro's short names for Android's permissions. */
const GROUPS = new Map([
  ['bluetooth', 'BLUETOOTH_CONNECT BLUETOOTH_SCAN'],
  ['calendar', 'READ_CALENDAR WRITE_CALENDAR'],
  ['camera', 'CAMERA'],
  ['contacts', 'READ_CONTACTS WRITE_CONTACTS'],
  ['location', 'ACCESS_COARSE_LOCATION ACCESS_FINE_LOCATION'],
  ['medialibrary', 'READ_EXTERNAL_STORAGE WRITE_EXTERNAL_STORAGE READ_MEDIA_AUDIO READ_MEDIA_IMAGES READ_MEDIA_VIDEO'],
  ['microphone', 'RECORD_AUDIO'],
  ['notifications', 'POST_NOTIFICATIONS'],
  ['phone', 'ANSWER_PHONE_CALLS CALL_PHONE'],
  ['sms', 'READ_SMS RECEIVE_SMS SEND_SMS'],
  ['storage', 'READ_EXTERNAL_STORAGE WRITE_EXTERNAL_STORAGE'],
]);

/** Android gives these in Settings, and no dialog can. */
export const SPECIAL_ACCESS =
  /\.(MANAGE_EXTERNAL_STORAGE|SYSTEM_ALERT_WINDOW|WRITE_SETTINGS|REQUEST_INSTALL_PACKAGES)$/;

export function androidPermissions(wanted: Record<string, boolean>): Record<string, boolean> {
  const namesOf = (name: string) =>
    GROUPS.get(name)
      ?.split(' ')
      .map((it) => `android.permission.${it}`) ?? [name];
  return Object.fromEntries(
    Object.entries(wanted).flatMap(([name, grants]) => namesOf(name).map((it) => [it, grants])),
  );
}
