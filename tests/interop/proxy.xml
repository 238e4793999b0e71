<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mqstore</groupId>
  <artifactId>proxy</artifactId>
  <version>1</version>
  <description>
    The jars of a 5.x proxy. They are kept apart, since they would give brokers another TLS library.
  </description>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-proxy</artifactId>
      <version>${rocketmq.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <outputFile>target/${rocketmq.version}/proxy-classpath</outputFile>
          <regenerateFile>true</regenerateFile>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
