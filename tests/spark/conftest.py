import os
import shutil
import sys
from pathlib import Path

import pytest

from support.children import IS_FREE_THREADED


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session on loopback, with two cores. A task may fail once."""
    if IS_FREE_THREADED:
        pytest.importorskip("pyspark")
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        (pytest.fail if os.environ.get("BLOOMX_REQUIRE_TOOLS") else pytest.skip)("no java")
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.driver.extraJavaOptions": f"{quick_start} -Djava.io.tmpdir={folder}",
        "spark.driver.maxResultSize": "4m",
        "spark.sql.session.timeZone": "Asia/Kathmandu",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "300",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # where the JVM puts its warehouse and logs
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
    yield session
    session.stop()
