groups:
  - name: disks
    rules:
      - alert: DiskFull
        expr: disk_used > 90
        labels: {severity: critical}
      - alert: DiskFullForLong
        expr: disk_used > 90
        for: 1h
        labels: {severity: critical}
      - alert: DiskFilling
        expr: disk_used > 70
        labels: {severity: warning}
