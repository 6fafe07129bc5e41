export const isOlderVersion = (version: string, other: string): boolean =>
  version.localeCompare(other, 'en', { numeric: true }) < 0
