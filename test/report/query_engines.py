"""Runs queries in DuckDB and in Spark, and prints each engine's rows as JSON.

The argument is a JSON object with "setup", a list of Python programs that name the tables, and
"queries".
"""

import json
import os
import sys

import duckdb
from pyspark.sql import SparkSession

LOOPBACK = "127.0.0.1"
SPARK_SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
    "spark.ui.enabled": "false",
    # The tables are small, so compiling and shuffling would take most of the time.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
}


def main() -> None:
    request = json.loads(sys.argv[1])
    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, SPARK_LOCAL_HOSTNAME="localhost")
    spark = SparkSession.builder.config(map=SPARK_SETTINGS).getOrCreate()
    for program in request["setup"]:
        exec(program, {})  # noqa: S102
    queries: list[str] = request["queries"]
    results = {
        "DuckDB": [duckdb.sql(query).fetchall() for query in queries],
        "Spark": [spark.sql(query).collect() for query in queries],
    }
    spark.stop()
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
