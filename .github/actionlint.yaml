paths:
  .github/workflows/*.yml:
    ignore:
      # GitHub added this key in September 2026, and actionlint 1.7 does not know it.
      - unexpected key "cache-mode" for "job" section
