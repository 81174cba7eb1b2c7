//! Projects built, collected and restored with the real Gradle and .NET.

use crate::workshop::Workshop;

#[test]
#[ignore = "needs Gradle"]
fn gradle_builds_each_project_from_its_own_settings_with_what_was_installed() {
    let shop = Workshop::new();
    shop.tree
        .write("settings.gradle", "include 'app', 'libs:core'")
        .write("own/settings.gradle", "");
    for project in ["app", "libs/core", "own"] {
        shop.tree
            .folder(project)
            .write("src/main/java/A.java", "class A {}")
            .write("build.gradle", "plugins { id 'application' }\napplication { mainClass = 'A' }");
    }
    shop.shell("gradle -q assemble :app:installDist; cd own; gradle -q jar");
    shop.collect(&["app/build", "libs/core/build", "own/build"]);
    let shown = shop.restore().exits(0).stdout;
    assert_eq!(shown.lines().filter(|line| line.starts_with("  rebuilt")).count(), 3, "{shown}");
    for file in
        ["app/build/install/app/bin/app", "libs/core/build/libs/core.jar", "own/build/libs/own.jar"]
    {
        assert!(shop.tree.has(file), "{file} after {shown}");
    }
}

#[test]
#[ignore = "needs .NET"]
fn dotnet_builds_what_was_built_beside_a_solution_of_another_name() {
    let shop = Workshop::new();
    let project = |kind: &str, rest: &str| {
        format!(
            "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><OutputType>{kind}</OutputType>
             <TargetFramework>net10.0</TargetFramework></PropertyGroup>{rest}</Project>"
        )
    };
    let refers = "<ItemGroup><ProjectReference Include='../Lib/Lib.csproj'/></ItemGroup>";
    shop.tree
        .write(".gitignore", "bin\nobj\n")
        .write(
            "nuget.config",
            "<configuration><packageSources><clear/></packageSources></configuration>",
        )
        .write("App/App.csproj", project("Exe", refers))
        .write("App/Everything.sln", "")
        .write("App/Program.cs", "System.Console.WriteLine(A.Name);")
        .write("Lib/Lib.csproj", project("Library", ""))
        .write("Lib/A.cs", r#"public class A { public const string Name = "a"; }"#);
    shop.shell("dotnet publish App/App.csproj -c Release; dotnet build Lib -p:Platform=x64");
    let files = || shop.shell("find App/bin Lib/bin -type f | sort");
    let before = files();
    shop.shell("cp -Rp Lib/bin/Release/net10.0 Lib/bin/Release/net8.0");
    shop.collect(&["App/bin", "App/obj", "Lib/bin", "Lib/obj"]);
    let shown = shop.restore().exits(0).stdout;
    assert_eq!(shown.lines().filter(|line| line.starts_with("  rebuilt")).count(), 4, "{shown}");
    assert_eq!(files(), before);
}
