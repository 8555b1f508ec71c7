export const DEFAULT_CONCURRENCY = 50;
export const DEFAULT_UNINSTALL_TIMEOUT_MS = 5 * 60_000;
export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';
