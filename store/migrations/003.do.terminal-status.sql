ALTER TABLE balances RENAME fate TO terminal_status;
