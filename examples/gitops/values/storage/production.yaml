# Both clouds' storage reads this file. A deleted claim leaves its disk behind.
reclaimPolicy: Retain
